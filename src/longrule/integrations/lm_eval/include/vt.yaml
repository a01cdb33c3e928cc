task: longrule_vt
class: !function longrule.integrations.lm_eval.task.LongruleTask

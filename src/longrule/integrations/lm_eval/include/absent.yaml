task: longrule_absent
class: !function longrule.integrations.lm_eval.task.LongruleTask

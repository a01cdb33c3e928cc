task: longrule_fwe
class: !function longrule.integrations.lm_eval.task.LongruleTask

task: longrule_niah_single_3
class: !function longrule.integrations.lm_eval.task.LongruleTask

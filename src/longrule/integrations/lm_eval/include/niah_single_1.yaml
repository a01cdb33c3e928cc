task: longrule_niah_single_1
class: !function longrule.integrations.lm_eval.task.LongruleTask

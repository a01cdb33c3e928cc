task: longrule_niah_single_2
class: !function longrule.integrations.lm_eval.task.LongruleTask

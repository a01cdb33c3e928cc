task: longrule_niah_multiquery
class: !function longrule.integrations.lm_eval.task.LongruleTask

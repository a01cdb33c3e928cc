task: longrule_niah_multivalue
class: !function longrule.integrations.lm_eval.task.LongruleTask

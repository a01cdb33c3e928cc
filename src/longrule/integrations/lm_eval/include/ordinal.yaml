task: longrule_ordinal
class: !function longrule.integrations.lm_eval.task.LongruleTask

task: longrule_arithmetic
class: !function longrule.integrations.lm_eval.task.LongruleTask

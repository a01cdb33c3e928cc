task: longrule_cwe
class: !function longrule.integrations.lm_eval.task.LongruleTask

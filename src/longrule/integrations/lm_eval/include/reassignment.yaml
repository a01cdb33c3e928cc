task: longrule_reassignment
class: !function longrule.integrations.lm_eval.task.LongruleTask

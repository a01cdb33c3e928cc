task: longrule_state_1
class: !function longrule.integrations.lm_eval.task.LongruleTask

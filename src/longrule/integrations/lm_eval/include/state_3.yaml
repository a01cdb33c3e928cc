task: longrule_state_3
class: !function longrule.integrations.lm_eval.task.LongruleTask

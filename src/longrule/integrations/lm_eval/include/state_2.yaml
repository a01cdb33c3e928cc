task: longrule_state_2
class: !function longrule.integrations.lm_eval.task.LongruleTask

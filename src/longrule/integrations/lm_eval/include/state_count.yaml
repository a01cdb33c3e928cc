task: longrule_state_count
class: !function longrule.integrations.lm_eval.task.LongruleTask

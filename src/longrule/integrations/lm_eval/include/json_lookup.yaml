task: longrule_json_lookup
class: !function longrule.integrations.lm_eval.task.LongruleTask

task: longrule_niah_multikey_1
class: !function longrule.integrations.lm_eval.task.LongruleTask

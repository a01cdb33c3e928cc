task: longrule_niah_multikey_3
class: !function longrule.integrations.lm_eval.task.LongruleTask

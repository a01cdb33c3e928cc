task: longrule_niah_multikey_2
class: !function longrule.integrations.lm_eval.task.LongruleTask

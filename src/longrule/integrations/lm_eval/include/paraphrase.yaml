task: longrule_paraphrase
class: !function longrule.integrations.lm_eval.task.LongruleTask

task: longrule_qa_2
class: !function longrule.integrations.lm_eval.task.LongruleTask

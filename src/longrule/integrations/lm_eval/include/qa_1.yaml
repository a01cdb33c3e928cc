task: longrule_qa_1
class: !function longrule.integrations.lm_eval.task.LongruleTask

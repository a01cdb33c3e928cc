task: longrule_graph
class: !function longrule.integrations.lm_eval.task.LongruleTask

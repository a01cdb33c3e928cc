group: longrule_hard
include: _by_length
task:
  - longrule_paraphrase
  - longrule_arithmetic
  - longrule_absent
  - longrule_state_1
  - longrule_state_2
  - longrule_state_3
  - longrule_state_count
  - longrule_ordinal
  - longrule_graph
  - longrule_reassignment

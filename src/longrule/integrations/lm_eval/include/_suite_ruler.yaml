group: longrule
include: _by_length
task:
  - longrule_niah_single_1
  - longrule_niah_single_2
  - longrule_niah_single_3
  - longrule_niah_multikey_1
  - longrule_niah_multikey_2
  - longrule_niah_multikey_3
  - longrule_niah_multivalue
  - longrule_niah_multiquery
  - longrule_vt
  - longrule_cwe
  - longrule_fwe
  - longrule_qa_1
  - longrule_qa_2

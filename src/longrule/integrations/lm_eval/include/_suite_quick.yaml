group: longrule_quick
include: _by_length
task:
  - longrule_niah_single_1
  - longrule_niah_multikey_2
  - longrule_vt
  - longrule_cwe
  - longrule_fwe

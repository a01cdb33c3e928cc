group: longrule_recall
include: _by_length
task:
  - longrule_niah_multikey_2
  - longrule_niah_multikey_3
  - longrule_niah_multivalue
  - longrule_json_lookup

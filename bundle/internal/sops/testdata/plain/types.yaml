#cloud-config
text: hunter2-in-yaml
# above a mapping
nested:
  # above a key
  float: 1.50
  whole: 2.0
  int: -7
  octal: 0644
  huge: 9223372036854775807
  bool: true
  word: "yes"
  digits: "007"
  date: 2020-01-02
  empty: ""
  nothing: null
  lines: |
    first
      second
  spaces: "  x \n"
  unicode: "Zoë 🔑"
  # below a key
list:
  # above an item
  - one
  - [2, false]
  - key: value
none: []
open_unencrypted:
  float: 1.50
  bool: false
  int: 12
  date: 2020-01-02
  text: plain
  nothing: null
---
second: document

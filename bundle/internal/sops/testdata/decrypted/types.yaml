#cloud-config
text: hunter2-in-yaml
# above a mapping
nested:
    # above a key
    float: 1.5
    whole: 2
    int: -7
    octal: 420
    huge: 9223372036854775807
    bool: true
    word: "yes"
    digits: "007"
    date: 2020-01-02T00:00:00Z
    empty: ""
    nothing: null
    lines: |
        first
          second
    spaces: "  x \n"
    unicode: "Zoë \U0001F511"
    # below a key
list:
    # above an item
    - one
    - - 2
      - false
    - key: value
none: []
open_unencrypted:
    float: 1.5
    bool: false
    int: 12
    date: 2020-01-02T00:00:00Z
    text: plain
    nothing: null
---
second: document

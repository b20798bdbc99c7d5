short: x7q
pin: 731
seven: Hunt3r2
encoded: b3Blbi1zZXNhbWUtNA==
codes: |
  8241
  9375
id: 1234567890123456789

# The database.
apiVersion: v1
kind: Secret
metadata:
    name: db
stringData:
    password: ENC[AES256_GCM,data:RDTcr+U1+MXpTM9oIBih,iv:rabgUUbQgzVZh5RzwRmAfAitWcKciPNYHPEInfdIUM8=,tag:CX1gsr0Zc0BE4w7gFooYVQ==,type:str]
    odd: ENC[AES256_GCM,data:742p9GxDzGPgxNQNLlk=,iv:aaqKNAmOo+GHidEy9u9T0gwB+wDRP06dupCyRT0cdKE=,tag:wNbKSBCEBp9qxrVBg58wYA==,type:str]
    lines: ENC[AES256_GCM,data:GEB8F4l8gxE=,iv:3t2NWBYj0M+KJyk7e1Ss8fxZUm/zjfC6Te0kTjTJonE=,tag:NHh+AoZe1BsRTst7fXBt+A==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBCcS9PaytBNUd3NjdyTTJw
            QW1pTGhEbTJQMFZIS2ljRHJNNG91ZVBaZHkwCmZDQ0FJeld0RzlhWm92L0txWWJx
            emQrbjllZVFGelV3ZS9Wb0FaU0ZCY1kKLS0tIHY4Nnl1N2doSnJSOW03SjN0eDB1
            SU9XL05SZWNHWWNob2tKU3NpTm5TU3cKnvJLfZyZb9T7gv754+drJoX0y6RYFFhI
            /Qbkgi1sIg6mSZDyUN6KQzyCsAxuGXnUswyDOnlNdf8kRq43ARHqcw==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1glhhqjn9emaqcscwewepdzjh032ksp89v80k5yk7vmq7hwje4ytqk26uz6
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2026-12-31T22:34:56Z"
    mac: ENC[AES256_GCM,data:BpCE8L8iTRrGgJ5KGewYpoYZC6onu6tLRPXGb67o0tLNps67j/1qGxb3h5dI3W5dCJoC/ihSL6/ZeYEIeFT1IMQiDfGzd22ULmX2tS8coTVjpEH7cEw9Kgb7K9x0utKCIHzbo6UNF7E30Soh/mAZHE3B9YXluvG32uJ9lOvvbCE=,iv:MsfM+A9nfOavc8Ai8Vf1WnyB6vMLjQPkHwZKvah4IlU=,tag:pL3bPrPBVh29QzFRd3pphw==,type:str]
    version: 3.13.1
---
apiVersion: v1
kind: ConfigMap
metadata:
    name: settings
data:
    dsn: ENC[AES256_GCM,data:uFzj2OlHQRQhcq1xDGHLIg==,iv:0cv7lENNkfYZAPKGSzcN6c03J8jKOj8PHNly5X/L30U=,tag:0z28BLNw/kflWpf5GUP7SQ==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBCcS9PaytBNUd3NjdyTTJw
            QW1pTGhEbTJQMFZIS2ljRHJNNG91ZVBaZHkwCmZDQ0FJeld0RzlhWm92L0txWWJx
            emQrbjllZVFGelV3ZS9Wb0FaU0ZCY1kKLS0tIHY4Nnl1N2doSnJSOW03SjN0eDB1
            SU9XL05SZWNHWWNob2tKU3NpTm5TU3cKnvJLfZyZb9T7gv754+drJoX0y6RYFFhI
            /Qbkgi1sIg6mSZDyUN6KQzyCsAxuGXnUswyDOnlNdf8kRq43ARHqcw==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1glhhqjn9emaqcscwewepdzjh032ksp89v80k5yk7vmq7hwje4ytqk26uz6
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2026-12-31T22:34:56Z"
    mac: ENC[AES256_GCM,data:BpCE8L8iTRrGgJ5KGewYpoYZC6onu6tLRPXGb67o0tLNps67j/1qGxb3h5dI3W5dCJoC/ihSL6/ZeYEIeFT1IMQiDfGzd22ULmX2tS8coTVjpEH7cEw9Kgb7K9x0utKCIHzbo6UNF7E30Soh/mAZHE3B9YXluvG32uJ9lOvvbCE=,iv:MsfM+A9nfOavc8Ai8Vf1WnyB6vMLjQPkHwZKvah4IlU=,tag:pL3bPrPBVh29QzFRd3pphw==,type:str]
    version: 3.13.1

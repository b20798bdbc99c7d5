# The database.
apiVersion: v1
kind: Secret
metadata:
    name: db
stringData:
    password: ENC[AES256_GCM,data:+Y/GKQtVl0WAL+yQgu2s,iv:PYHfE/gcoYIU4FpNF0IeWBsYHWBUc+jPAVun3y0cHJw=,tag:i7B2rqLg/wgR32LSHTEf7Q==,type:str]
    odd: ENC[AES256_GCM,data:azHuaCVlrR78/9+mlDc=,iv:lD5Nk5ISw5D7/jBM+ksJU76smytB6Ksr1wX493hwzSo=,tag:KCx82i2eJBNafl0el2/S6Q==,type:str]
    lines: ENC[AES256_GCM,data:84gwsxUCHPQ=,iv:rJxULGzwUtGrshtLOkv/noSF1M7J1jhx0/lIlXgsa8Q=,tag:gCT3o3wGzBa/QBr8ntqT1Q==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBKZnNLY0RIN0Z0TE5LUlRE
            QW5uTFBaV0JnUTlVRHJkSzE2MTU4Y2tMQ0VBCkc3MlVCZDFKYjZJb0NvZkhoeGlF
            QnArTzdnYU5XOHlYTDdzMWdYWEtsYTgKLS0tIC8xVEdNcFplSEdEWmZkTXBaR2dR
            T2k2Z0xtbGJrckFkN01pOEJ4aTJYeG8KDzcmDaFTLJS/GevNMEszaNoSUHN9010P
            rtoEmMGRlxXbdnV4qk1BlI+GLHp4I8qwyfDdjoLbVy3KbGRZY09/8w==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1glhhqjn9emaqcscwewepdzjh032ksp89v80k5yk7vmq7hwje4ytqk26uz6
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBQZnB6RG41TURWK1p5NnBt
            aUFjY2RKMVY4eFR4czVpY0xpZ09DeEl2QWtVCnErRmxiNFpDWXdOL1cyQmppVFY4
            d0tKR291OHR2bEdzRjliTDAzQ2ozU00KLS0tIHYzOWhUWm9EdmVBWUU5OUUwMlQ0
            aVpLQ3QxMXk0SVJIaldGbVhmQlFUcE0KbCzyL6gh7FRFEWbCLfBR/gzpkimMXva5
            fcc/IptMBdiDuEe+bJC66ZJGi3cL7q7zbc5BuS2Ch7PrdxR0NYu00Q==
            -----END AGE ENCRYPTED FILE-----
          recipient: age16ey5h2zeud7msmahgdvs5rgnyadk8zwfuxtmvf4ayvsmwtzs8uzswrc370
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2026-12-31T22:34:56Z"
    mac: ENC[AES256_GCM,data:jMFrwzUwS/lcXZf9gQHPikVosQvJstcGq5g0+DKcZZwJAh4eyX5gamj4/wb+Ekoo3keprEY6fHllX9QM8XMVhh9C2t6575wWO/LHrfrJIYt2Q15Vw79eDvux/YtTKSenAKJXbceWhdqvgU+5eihi9v3OOs41QxPOg5+sSRnDE5w=,iv:uOfnCl2pKSnS10QWN9JNnxmcPZPXM18aJ31cWpxDzHA=,tag:fOBQjHmKyqnBNrEMnQz/eg==,type:str]
    version: 3.13.1
---
apiVersion: v1
kind: ConfigMap
metadata:
    name: settings
data:
    dsn: ENC[AES256_GCM,data:eFfAbI3pQxkAazpW57IDLQ==,iv:7QeHmeRTVzR3GNnD3eAgIdbbAA9TzVYtw4MRZbvv3oU=,tag:5uxwu04B+0T+/c/7OQFvIQ==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBKZnNLY0RIN0Z0TE5LUlRE
            QW5uTFBaV0JnUTlVRHJkSzE2MTU4Y2tMQ0VBCkc3MlVCZDFKYjZJb0NvZkhoeGlF
            QnArTzdnYU5XOHlYTDdzMWdYWEtsYTgKLS0tIC8xVEdNcFplSEdEWmZkTXBaR2dR
            T2k2Z0xtbGJrckFkN01pOEJ4aTJYeG8KDzcmDaFTLJS/GevNMEszaNoSUHN9010P
            rtoEmMGRlxXbdnV4qk1BlI+GLHp4I8qwyfDdjoLbVy3KbGRZY09/8w==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1glhhqjn9emaqcscwewepdzjh032ksp89v80k5yk7vmq7hwje4ytqk26uz6
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBQZnB6RG41TURWK1p5NnBt
            aUFjY2RKMVY4eFR4czVpY0xpZ09DeEl2QWtVCnErRmxiNFpDWXdOL1cyQmppVFY4
            d0tKR291OHR2bEdzRjliTDAzQ2ozU00KLS0tIHYzOWhUWm9EdmVBWUU5OUUwMlQ0
            aVpLQ3QxMXk0SVJIaldGbVhmQlFUcE0KbCzyL6gh7FRFEWbCLfBR/gzpkimMXva5
            fcc/IptMBdiDuEe+bJC66ZJGi3cL7q7zbc5BuS2Ch7PrdxR0NYu00Q==
            -----END AGE ENCRYPTED FILE-----
          recipient: age16ey5h2zeud7msmahgdvs5rgnyadk8zwfuxtmvf4ayvsmwtzs8uzswrc370
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2026-12-31T22:34:56Z"
    mac: ENC[AES256_GCM,data:jMFrwzUwS/lcXZf9gQHPikVosQvJstcGq5g0+DKcZZwJAh4eyX5gamj4/wb+Ekoo3keprEY6fHllX9QM8XMVhh9C2t6575wWO/LHrfrJIYt2Q15Vw79eDvux/YtTKSenAKJXbceWhdqvgU+5eihi9v3OOs41QxPOg5+sSRnDE5w=,iv:uOfnCl2pKSnS10QWN9JNnxmcPZPXM18aJ31cWpxDzHA=,tag:fOBQjHmKyqnBNrEMnQz/eg==,type:str]
    version: 3.13.1

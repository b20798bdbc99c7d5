password: ENC[AES256_GCM,data:j42ARBX81n/LUsrYIn+MHg==,iv:GKEt+0wMn5T99CvsEN2nyo/LsD3A3yxDFXKA5i2+reI=,tag:WKIWCZU7lbqzvOefkBmUsA==,type:str]
odd: ENC[AES256_GCM,data:p/fwvxYAIgEyD0It,iv:Ugj6jK0ALzxkSCu/XszJ3/4Xg9P/U3Nh6eGB8kfEt2w=,tag:5ogsV0isKlTGUlGXCy8NVA==,type:str]
label: ENC[AES256_GCM,data:aEGYfUvv+MQ1a0nl9K+X6KTvwkcHcvh1TDvjS9Mx,iv:KEMdB8BWwudTKfjhwzWGwyn0KeTCmaThy2M39vGb/fI=,tag:sFXPynIL+oEqcvONXraCyQ==,type:str]
pin: ENC[AES256_GCM,data:2ouBqImjqq3nCA==,iv:rBlK14WY3mY2IefZpXnak+yxSmAzy/KHrn9dxPQKzmI=,tag:ONj3jNrH0vnc9aTqIvDneg==,type:int]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSB4VFRWdFE0WEtkbWRmbHF2
            bzlaTXZPMFplOXdrWmIvTC8wVW4yalhLV1g4ClRqWnprSnlRUXFGZExlTzBycmtJ
            Ynl0NG1zNE1XTW1rbG9HTHpUVk10dkEKLS0tIDFZRUdTbk9XT0xtUnJkd2c2QnpO
            MTlMV1JiSnhoQUp1ZWZySEVuYlVMbW8KYNNVAwafF4X7MfMHz+vwWftncs2/IbTH
            jCJ08+se3Pm1+5LyViuGB3giwCp8yQGAogLdqBOybSpuojO9l3sXkA==
            -----END AGE ENCRYPTED FILE-----
          recipient: age16ey5h2zeud7msmahgdvs5rgnyadk8zwfuxtmvf4ayvsmwtzs8uzswrc370
    lastmodified: "2026-12-31T22:34:55Z"
    mac: ENC[AES256_GCM,data:Is1GLb80d0i5uKseQvKJzU1Wcq2PleX1jEZMvSet+DaeXoF0XVPQaFxSPR2UQMxMqyG4P0Mu3iq1zkqde+336ubzidlbHQ90uXttngKuqBElppKIQB/LWqsOpiLfA+EwEVgNqTckR+fC3NrBmqwHBxf3Ckc4ydgosZ8VV1/nc/0=,iv:RJU8j/ml+4cgFlAB2cQ0gOPlno7cto1X8P9pqWRbUAA=,tag:TCyRu0/bHCr2R21zBNP6ow==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1

# The database.
apiVersion: v1
kind: Secret
metadata:
    name: db
stringData:
    password: ENC[AES256_GCM,data:62nqlyYu3F6ev3s2QSVg,iv:akGZxnNSwdMushk8WKxShqGZAIOkoqaqmGBI4QPL6AU=,tag:Sj3EHOeqbW93LLqfwZFZIQ==,type:str]
    odd: ENC[AES256_GCM,data:iMFG3p/j5Z+u3giAVkc=,iv:ZSmHXJLIBEJ+AQq5ju9L8N9+7ytUcacuD/v9jQ7wATE=,tag:2/+0J7vCwBQ+DObGX+uZsg==,type:str]
    lines: ENC[AES256_GCM,data:k8chJkvhkvo=,iv:teh0nl84fyYMnu0di7QCm0lOc6aTTDEs/zTl3PccYQM=,tag:saeNzJqfxaHMVW5gXszjXA==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBpZ1FNTmlmNjNlRFExeEth
            akprL1MrNHBldXBFSVY2OHZ4ZmtTUG42S0ZjCnpOYzJpVXMyM1VSbjZSc05LYmFW
            UnJ0SzZUeE9OZ3hmUGNXc0xvemkvYVUKLS0tIEdPYmlTbU43S0h4TlMxM2sxNW11
            ckRNRXAxUmZ1RGRZU09aekJ0Rk5sdXMKkRoHzL5MFGD1btJ71EXUIMIz+xHJv0k3
            Wz/8jkYZpchRo/z7CFj40D43K8PEkc1URAK/uOSfta4cU6KWGGuQJw==
            -----END AGE ENCRYPTED FILE-----
          recipient: age16ey5h2zeud7msmahgdvs5rgnyadk8zwfuxtmvf4ayvsmwtzs8uzswrc370
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2026-12-31T22:34:56Z"
    mac: ENC[AES256_GCM,data:wClcqHSW2mnpq3GDWJJwgw5VXEEEv+eRuJUWEQzJJZcB2kSWI2b76/YVy36U8TNiWLR8VHIVbvq3IHlHlkxNUetCP/IguHOZWmfI4HVfRfPOq+eJDwNNQKLmiXfajt19kpF9sDfEQYld10MSdCAHdY+/nQggx9cJOtOrgnDkwk4=,iv:OUtAIcTrpPgjq/gxrSieAe8sm7Wzy1l5MEwTEEcxB54=,tag:PnxubNXs91ebDyJg/TVMFw==,type:str]
    version: 3.13.1
---
apiVersion: v1
kind: ConfigMap
metadata:
    name: settings
data:
    dsn: ENC[AES256_GCM,data:apm/qC60a3rxgsD6bZT6IA==,iv:n51bYmcDLffLZ5ww+QdAop59KD111+7UsOCksZ9cf0w=,tag:5ggGKVnsKcm34bG06zk83g==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBpZ1FNTmlmNjNlRFExeEth
            akprL1MrNHBldXBFSVY2OHZ4ZmtTUG42S0ZjCnpOYzJpVXMyM1VSbjZSc05LYmFW
            UnJ0SzZUeE9OZ3hmUGNXc0xvemkvYVUKLS0tIEdPYmlTbU43S0h4TlMxM2sxNW11
            ckRNRXAxUmZ1RGRZU09aekJ0Rk5sdXMKkRoHzL5MFGD1btJ71EXUIMIz+xHJv0k3
            Wz/8jkYZpchRo/z7CFj40D43K8PEkc1URAK/uOSfta4cU6KWGGuQJw==
            -----END AGE ENCRYPTED FILE-----
          recipient: age16ey5h2zeud7msmahgdvs5rgnyadk8zwfuxtmvf4ayvsmwtzs8uzswrc370
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2026-12-31T22:34:56Z"
    mac: ENC[AES256_GCM,data:wClcqHSW2mnpq3GDWJJwgw5VXEEEv+eRuJUWEQzJJZcB2kSWI2b76/YVy36U8TNiWLR8VHIVbvq3IHlHlkxNUetCP/IguHOZWmfI4HVfRfPOq+eJDwNNQKLmiXfajt19kpF9sDfEQYld10MSdCAHdY+/nQggx9cJOtOrgnDkwk4=,iv:OUtAIcTrpPgjq/gxrSieAe8sm7Wzy1l5MEwTEEcxB54=,tag:PnxubNXs91ebDyJg/TVMFw==,type:str]
    version: 3.13.1

password: ENC[AES256_GCM,data:yF+lJhOFeIpu0oyaoAc=,iv:OH8CcklFbszMEss6qb0Q+jXw4EXad//3aNhWLT01n2o=,tag:svM0OT40amK/TQH6ZzwvWQ==,type:str]
odd: ENC[AES256_GCM,data:WjYSxpLuDLBEnb4m,iv:7/p8R48kXUGptMud7TezRJ3OHsXSbAfc7tmpUr7G0q0=,tag:Hc55MBpPWBTp/nvuX++xpg==,type:str]
label: ENC[AES256_GCM,data:FwHTqixoO7+uxDAPmGuROgVSPug4ArItAnh27hYf,iv:sVwsd+DQZp4V3eKsjfdd5C3yI8K2HDba5xThBgraERg=,tag:I0EjvzdXSuNpQWbkiItW2Q==,type:str]
pin: ENC[AES256_GCM,data:TJo6qq57nYbOcw==,iv:jpAE8fj9FiyrSTSG3qEp85YF2JEi106/Th2+V23I1Rg=,tag:eiAOf0Y8k881fkOFAihMNA==,type:int]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBlbHgvRURyb3hrTkFQQVBB
            NGsyeE9OWG5hYjFVNEs4MmQ2Y1U3R0p6L3dBCmlsQXJ6QW0vNWZDakRidkl1WVlW
            UDI0bXdRQ1AyWWJoZTU3MEFHdk5tLzgKLS0tIHU3bGlHem5BQVY1bXlIUGdJc2hJ
            TEdhQk5nSzF2dGw5ZlpRVlRUYktDaTgKeommycHz2bWwMJbzkbFeMPJLdmGH+7Ng
            G5BLvwQHqd3YfaYuvUte3PiIlmQ9SSYYojsJCnCfOcanhK0ZF71eWA==
            -----END AGE ENCRYPTED FILE-----
          recipient: age16ey5h2zeud7msmahgdvs5rgnyadk8zwfuxtmvf4ayvsmwtzs8uzswrc370
    lastmodified: "2026-12-31T22:34:55Z"
    mac: ENC[AES256_GCM,data:yw+h311v2IKRzKwl/ZA0i6EhpvT/56cg3bhfB8acZ5qdgw/X/HPfQzDxeyeEs17QnTuZHso6QZMUWnoX4shWNEpdDTvJeDPxjGx69H3hQ6kPlvoLsEucrDe+UIB1y5tkptDpGN0drkZ9cM1vay5Mb9m6JlUtsVg8Zqiusapx9hU=,iv:fYhSjO08oH7wK93ztilirllhmAsGTpp9tGdIX8Otbt4=,tag:DP44fo+palRSFvHG2Q3OaQ==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1

short: ENC[AES256_GCM,data:Dc8f,iv:Ii7p/GrWWh8hnGZ1fD9LvLQ0rljNBnzvTieVw0H16vo=,tag:i1tFUIvRCzT4VQEnvPvYXw==,type:str]
pin: ENC[AES256_GCM,data:PhNN,iv:m0Mxz2heR2Tq4qpUFnxmW+jjv1P9teTv6dRPCxh1br0=,tag:0iyJ6aHVAvMqzTgOsTo69g==,type:int]
seven: ENC[AES256_GCM,data:zjeNnWY+Tg==,iv:6l/iRVGALaIZzo4TSRwh8DcJJqZ59/cvCuWBUXA+5qo=,tag:HNqCEi3zMHys4Cbl5r8o9A==,type:str]
encoded: ENC[AES256_GCM,data:0HGwelpradaQlYwMHv6O1I35qcg=,iv:SdY8BBOwidRMOMO2LoKV2jKYRq6KX3/vjQLEyaH1W9A=,tag:JrH/W6A7D5lnssYvue7t9w==,type:str]
codes: ENC[AES256_GCM,data:2q3lRntd0dpnMQ==,iv:4TeZ+j8B0014a9spj9duDy9g7su29AB6a0DCTdUS1z8=,tag:Kl+EPthoIuZtCtGN2luJ2w==,type:str]
id: ENC[AES256_GCM,data:gcmktMJWIep/06zNrZG+7aAJCA==,iv:PkLIhAQrBm6CO5jpJaAtiEV0W6ursbV79N18t6nZcPQ=,tag:XmuAHXLs10vKrYE+N44uXQ==,type:int]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBwU29KTUUxc2FNN0xiTEY2
            eHpVNjhsc2UvZGsyUnFBVGc3Zmp6bmxVMkZ3CnlKZGw3ZFQyd0M1R3phVzJ2VGZM
            Rys5RU55dDZLc0UxRGQ0L0p0Y2lJOTQKLS0tIDRGdDNWcVdLcmdTUnNJTVE0Qmh0
            Sm1MQXoyVHJVZGZZVlY3cEZLZHZiTXMKpDAsZXHN3xlmACJ1tU/AWdARsmrsZvki
            jQpmbelN7GbZqKg4MRGSBKjS6NUGFWXqo6jijY5vCFa+nESELxJD4w==
            -----END AGE ENCRYPTED FILE-----
          recipient: age16ey5h2zeud7msmahgdvs5rgnyadk8zwfuxtmvf4ayvsmwtzs8uzswrc370
    lastmodified: "2026-12-31T23:05:52Z"
    mac: ENC[AES256_GCM,data:I83QDwi8NTzi3G8oN2adEPNkU0qnbqP6H3SpfUXIeygDy/gS6+f92zn+irByR2zP5qtpyBaGsbBi3wF21bjM6wgLZCs7B7INK3cOczRJiYJLGwj2QrB4vm8rq/EYgEoyH125llcNDe4swIb49vxJXV8MJ8iE5z9zf7Rg7hGA55U=,iv:5wg3n9SJrx8a1+LL26v0R4+DzpUlO1Opich27EGD5ko=,tag:hUM+K5TWJ3tXnsnyL53hGQ==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1

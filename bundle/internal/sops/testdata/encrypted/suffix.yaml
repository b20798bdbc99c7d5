a: open
# sops:enc
b: hidden-by-comment
c_secret: ENC[AES256_GCM,data:dMEd8MF2nvLt,iv:YC059zvlMhpM2qVagfQdJFFWY9Kxns12KHiAlPg4Dcw=,tag:qmH5yywd0Bgtvn60lCdhvg==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSB0dEI2emtMUTZwOWJ1WWdR
            cEd3aW0yUlBKTnkzNGoreHpVTEFJZ0hFelE4CjgwM1l2bDNJQmNNVHcrOE5Pd3Vh
            SVFSY2Qyb3BtOXZWZ2xrc3EyZ1ZGV28KLS0tIDVqSXFSU1BtNDE5MUxkSEZHeXY5
            dVFQNGVBUXZUY2dpbGcwWTdjaEMzMEEK2kVp4YY4TSrN8GPZSIAH4SWwVsrYtD+D
            ZGrID4L3qK0xs6hqYYOBy4mPuIbP5szDn4KuiO0crtA1jaCRqBjGNA==
            -----END AGE ENCRYPTED FILE-----
          recipient: age16ey5h2zeud7msmahgdvs5rgnyadk8zwfuxtmvf4ayvsmwtzs8uzswrc370
    encrypted_suffix: _secret
    lastmodified: "2026-12-31T22:34:57Z"
    mac: ENC[AES256_GCM,data:9FlLiQxOX2yaMArcPvF+2w6j8xiPZ6h6mI85IzK/7eHfF+IhNBaZT0L8MAqez0cmims5Jvpd6mFqS2oI6WnBj64xSllxZrvj+Kx3rxesgJMm/ThoUSeB09NVhyzsdr33V0XJIsR3eTOloya0SHjCucpyu3wZIhrDS4mzC7/VrJU=,iv:/2lIr1oZcn7ICgdgTkHaDdHNBDTi0iJyN2REparklzU=,tag:djhEGkF1TyD0D1OAdWRmiw==,type:str]
    version: 3.13.1

password: ENC[AES256_GCM,data:eEROweU/WDNdrd+YnWN780g=,iv:dbsjPhWH44auJe2wVb7MfkH8H9Rx81q15R2VuByPBbI=,tag:Q/F89/gEOhArLbKwcCjMhg==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSA1Q3FmeEhyZGkvWTloUHU1
            Y1QxNmxCNDhiOUIwdEQ3VDNPeW13SENsckY0CkFYRVFyK08rTWxPeUp0S3cyNkg5
            L1BLcjJuRytCRmVoejdKdGU3djljLzQKLS0tIE1JanhuYnZoRTNsTXl3b3ZjVFVq
            NGFUenRETUhuMVBCcnVYS3VtM2JaTDgKR831mRZkECXRuvh55AaewuW5KCu4CH76
            fo7DSvINUW9O62FLlcSZUfavlw+szoKZn/Owyc1o4z0v0VEeByEL+A==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1reygnw7g6t5r96dxajtmrw45ntj5xtaj5sjc8vxe8z3ngrj4a3gsqp4drk
    lastmodified: "2026-12-31T22:34:49Z"
    mac: ENC[AES256_GCM,data:EsyFDpVO0RYlZrWew67RurjgKKzZoA0kuiP2n9Em2v+rJ7j2p7pLrJWMPJRWbCHCGcszRaBFjzkRhKyl6nNL9XoviqLgO+6NZS9aBvDue48SrIiKPcWYeSatuSxlO1Dnr16xtmd9TFgZCrXwyVlRw9D7sXFONwtuZa7+7Tk7iuY=,iv:NeKb15Q5p+uaa/LWXGHraBRSiq5R1nxO2Lx/FNwB444=,tag:3Bd7AJbGiCXUp1DexswQjQ==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1

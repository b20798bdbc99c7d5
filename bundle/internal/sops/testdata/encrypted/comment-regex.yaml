a: open
# sops:enc
b: ENC[AES256_GCM,data:/yRrcv+rHJpF/BHuxDXKp6w=,iv:1THWpOq72tVIm9ckNklQtmPBh5fvumvT86K1CrSTf7s=,tag:nMJxCSy2ywQYALHnqi8nsg==,type:str]
c_secret: by-suffix
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBKc2VoMk14bTlkUmFDWSs1
            OG1wQlExZW5BTDltQTVVYlNtTVZYcWxRQVdvClBKM0tpMnZsRlY5aFBRUWlWeGdU
            OXFvSmxZMlppVXo3QUZrS1VycXVYVzgKLS0tIHVjNCs2VEtFZXVYR2lZZG9Yc1Bq
            d3RrTjV0ckQ2RDBveTcwd3NiVnBvZDgKmGyfdTOy605rDOvHXP1qYWw9wWj8bBBG
            TMxildMmKqo8FL+WI/47Dub3Er7nTP6b0q0Swy5pidRJLObXbTUffw==
            -----END AGE ENCRYPTED FILE-----
          recipient: age16ey5h2zeud7msmahgdvs5rgnyadk8zwfuxtmvf4ayvsmwtzs8uzswrc370
    encrypted_comment_regex: sops:enc
    lastmodified: "2026-12-31T22:34:57Z"
    mac: ENC[AES256_GCM,data:9ZdWFsfP/GJKtuuNhP95+BuqpiYKoalStPoUk+Eu8UR4HufOxh8K92Vj9z7TNHRDcLQ80W60esrHjhHShau+yPX+VWtJvhb7ZtitzDSetnNppy492wWF+5q48xqKwWUOYMLM2Bube2k0TV2gsjJkjqfYpZ9WC9DcgsbwnEBmlEI=,iv:WkdrAL3K0+6h7Kx1/QxU665x7TBlQrNobS+kGIAXpQ4=,tag:SBlJivOFVmzFIPz6zkodKQ==,type:str]
    version: 3.13.1

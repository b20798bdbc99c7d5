# The database.
apiVersion: v1
kind: Secret
metadata:
    name: db
stringData:
    password: ENC[AES256_GCM,data:mnF7zACBAhx86IqrVHy1,iv:4WX/02bhIO794+624eWZfnxNbV2S888Wkv98dsy/s9k=,tag:5b0ZQ0byG4GKEl/8RBXvBA==,type:str]
    odd: ENC[AES256_GCM,data:ddlE2fWiuJSStb3Crxs=,iv:4Ni2z986PFcY/QYO2I7PtLLaT4X8/+u5ud4SNXH1ktg=,tag:7PA2nEue8IQqd/lvRf43Cg==,type:str]
    lines: ENC[AES256_GCM,data:BdJCPLrDlHw=,iv:s+RvXqt+uvs1SER3p0I85xCfv9S+0hbckAGwKV0o3Vs=,tag:sKDhFXVKEteN3L1ZS8bBXw==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSA2WmpzMWJiSytXaEt3Z082
            VWtHNDNMNzlsb2lGQ0daTG5jV2FHSFNJYWtjCnlVZmlsbVUwbXRGRDR5ZGs1YnJL
            UklEZEc4RWNTdGludXdncFhmaXJRNzQKLS0tIDE4aUVCaHZUSE1tTzhtNTB4Tmdr
            ektLUFB6UnNjZWxTR2lhc05wYXFhZFUKkY2A04A2aQr+KJ3d7kByzkRaizFecSqu
            4csvJLh+TmMRBptcIme/X61V4Pq8G88nczaeLm/9UjXF4tjay2AYnA==
            -----END AGE ENCRYPTED FILE-----
          recipient: age16ey5h2zeud7msmahgdvs5rgnyadk8zwfuxtmvf4ayvsmwtzs8uzswrc370
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2026-12-31T22:34:56Z"
    mac: ENC[AES256_GCM,data:ACKhVDkRC0hKTGvjPEyrvj3pBxWKLIHKo7IczGEmLaSo/H5g++Z8CTbzIJcvPDlkTzEBoaQxZ/8o1//IhBrhocZhyXD+QCKtdpNPGL7i0dA69aZezuBCuWuC7Y1AJ6KvaxK51HwoZ5Yy89ym7S6aRT/Hm9l1CAMJWTohyvk3r4U=,iv:S5/50qhX9k698QyDozqhOnTRTQ1yH/9tu+iTDmalKWY=,tag:J1nhIyn3zvHa1cfY7y9pAQ==,type:str]
    mac_only_encrypted: true
    version: 3.13.1
---
apiVersion: v1
kind: ConfigMap
metadata:
    name: settings
data:
    dsn: ENC[AES256_GCM,data:kBX1f/vI4V400ZQ8yObYfg==,iv:KWMyLm6s1Aj/KGXVoFJPdwJbcqEHNOdh6S60lXSWlWY=,tag:yR3WeVt7fh+/kTe956vtqg==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSA2WmpzMWJiSytXaEt3Z082
            VWtHNDNMNzlsb2lGQ0daTG5jV2FHSFNJYWtjCnlVZmlsbVUwbXRGRDR5ZGs1YnJL
            UklEZEc4RWNTdGludXdncFhmaXJRNzQKLS0tIDE4aUVCaHZUSE1tTzhtNTB4Tmdr
            ektLUFB6UnNjZWxTR2lhc05wYXFhZFUKkY2A04A2aQr+KJ3d7kByzkRaizFecSqu
            4csvJLh+TmMRBptcIme/X61V4Pq8G88nczaeLm/9UjXF4tjay2AYnA==
            -----END AGE ENCRYPTED FILE-----
          recipient: age16ey5h2zeud7msmahgdvs5rgnyadk8zwfuxtmvf4ayvsmwtzs8uzswrc370
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2026-12-31T22:34:56Z"
    mac: ENC[AES256_GCM,data:ACKhVDkRC0hKTGvjPEyrvj3pBxWKLIHKo7IczGEmLaSo/H5g++Z8CTbzIJcvPDlkTzEBoaQxZ/8o1//IhBrhocZhyXD+QCKtdpNPGL7i0dA69aZezuBCuWuC7Y1AJ6KvaxK51HwoZ5Yy89ym7S6aRT/Hm9l1CAMJWTohyvk3r4U=,iv:S5/50qhX9k698QyDozqhOnTRTQ1yH/9tu+iTDmalKWY=,tag:J1nhIyn3zvHa1cfY7y9pAQ==,type:str]
    mac_only_encrypted: true
    version: 3.13.1

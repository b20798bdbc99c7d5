# The database.
apiVersion: v1
kind: Secret
metadata:
    name: db
stringData:
    password: ENC[AES256_GCM,data:gAHF2aFoMB8eNLLT9Yon,iv:JIREEKao9gnm57EHc95sm/LUG4uSXiN5g8/e4NUSBOk=,tag:OLAgvl5XtS+d7KHDYrwbKQ==,type:str]
    odd: ENC[AES256_GCM,data:b/mhT5UO6SkNAgrcDA8=,iv:Q9AL/VLBL2/CKE5UPiAT2+jSzDFC3MYLLYlHBjFAhuA=,tag:i2iypDtG8IfD8/jvg1h+Qg==,type:str]
    lines: ENC[AES256_GCM,data:8lUPEjJOBs8=,iv:ChUIFr/nniwBc4cCGppfCRBcfEGWk5ifpFWHtmt7A7U=,tag:BQquNvfIXXAXLQFQsGYgUA==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBDOFBoRWdOU00xeENYZ3Yy
            Uzlxdm1YUHFKWE9WUmJOMTFpSUlZYnZteGcwCmh6RVJpM21Vb3hQY1JSaFBYRzQv
            ZTdVK0VQMm1WNlk5UTNUOE5iMmFYRTAKLS0tIEt5ZUpqSS9ER3BFNy9XUHBILzkz
            TXdNdzhpL0ora2I1WElCaHYrM3dWN1EKPvWYsgssT/nFAsfQFk3FYzjwUjHBYygY
            9PhTPe7s4M9QfXi25IlmP0k8FY7uor+mRQ3mfxOz6qemjLh9HQbV1A==
            -----END AGE ENCRYPTED FILE-----
          recipient: age16ey5h2zeud7msmahgdvs5rgnyadk8zwfuxtmvf4ayvsmwtzs8uzswrc370
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2026-12-31T22:34:55Z"
    mac: ENC[AES256_GCM,data:YRO5m41K43Xl+ohtpsUj1m85XgEN4yhkyCwd7XW7H9Rg+eZOW3uWTW/APE/cRJXav+OviQFygjR8DChHn3T20xEbqW1c09J6K3Qe4Mv1lPpEbnNBIWvLAalZXLnq7mcYIgEZW/4GcEgUVVqB3z++p0C1D00iaM8YIJgalla4FGQ=,iv:GkhJZZ9j3036KRs7uK/xW1Pcc60pjLB4BDx7Y4k3wRI=,tag:66qIzzVl8VQ89rnuGKEtdg==,type:str]
    version: 3.13.1
---
apiVersion: v1
kind: ConfigMap
metadata:
    name: settings
data:
    dsn: ENC[AES256_GCM,data:gjFyCl5R+Z8s2xLJ+vjp1g==,iv:YJvawmQZT+lSoSu3vpu1kBk6kVTrnRdlIUX0TgJwn4w=,tag:jDjfmPrg0Kz18cqupDqYRw==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBDOFBoRWdOU00xeENYZ3Yy
            Uzlxdm1YUHFKWE9WUmJOMTFpSUlZYnZteGcwCmh6RVJpM21Vb3hQY1JSaFBYRzQv
            ZTdVK0VQMm1WNlk5UTNUOE5iMmFYRTAKLS0tIEt5ZUpqSS9ER3BFNy9XUHBILzkz
            TXdNdzhpL0ora2I1WElCaHYrM3dWN1EKPvWYsgssT/nFAsfQFk3FYzjwUjHBYygY
            9PhTPe7s4M9QfXi25IlmP0k8FY7uor+mRQ3mfxOz6qemjLh9HQbV1A==
            -----END AGE ENCRYPTED FILE-----
          recipient: age16ey5h2zeud7msmahgdvs5rgnyadk8zwfuxtmvf4ayvsmwtzs8uzswrc370
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2026-12-31T22:34:55Z"
    mac: ENC[AES256_GCM,data:YRO5m41K43Xl+ohtpsUj1m85XgEN4yhkyCwd7XW7H9Rg+eZOW3uWTW/APE/cRJXav+OviQFygjR8DChHn3T20xEbqW1c09J6K3Qe4Mv1lPpEbnNBIWvLAalZXLnq7mcYIgEZW/4GcEgUVVqB3z++p0C1D00iaM8YIJgalla4FGQ=,iv:GkhJZZ9j3036KRs7uK/xW1Pcc60pjLB4BDx7Y4k3wRI=,tag:66qIzzVl8VQ89rnuGKEtdg==,type:str]
    version: 3.13.1

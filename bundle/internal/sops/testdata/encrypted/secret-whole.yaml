#ENC[AES256_GCM,data:6lWlgyydPkFOB78EzRw=,iv:kh4YwlZC6Ak3r48l8outGp2z7w9URJZOdNEP4SmSDlQ=,tag:v2uG5JKlKL+e0YG73CCH8g==,type:comment]
apiVersion: ENC[AES256_GCM,data:XWU=,iv:GJyFpvYBKqXgjWva4nuoh/WLYzjYb54HQrjHsYPlvCI=,tag:2azbN8jXq+ys9bWNTnVNrw==,type:str]
kind: ENC[AES256_GCM,data:+LTGSNQ8,iv:fY7GBtx8UDSPfRSgV68dTU3/zUcw0b5SvRM468fNANg=,tag:5CrEqwEVc6BKilxNl41RdA==,type:str]
metadata:
    name: ENC[AES256_GCM,data:7C8=,iv:Wo/CLOX1HMLg4TC/X/oEArDRdrdWpChXAp1wtG2AxEQ=,tag:ukHz9MgpvOFXo24HmyYULw==,type:str]
stringData:
    password: ENC[AES256_GCM,data:o6ImYG5a4B+PDwkZEXGX,iv:2hNLmuSYUIy7V17v3cdKlrjpfbUY1IgxmyKwE1a4Vsc=,tag:xdCTQ7zE05Sqf6KK4aCtFQ==,type:str]
    odd: ENC[AES256_GCM,data:VExbIEi0Qwb1wtdBQp0=,iv:cWv7PozkowSnwOBJaVIf+3vIvspls7PNKI9n+AhcHhg=,tag:YUQXp7w0joEqCTRGgCm11A==,type:str]
    lines: ENC[AES256_GCM,data:5E738BjY9F8=,iv:R+8iaOpBsPqidSFphFq8InaUNVhVksZjytmdK9VKvO8=,tag:bFNH7TMZ9mJqre5uahGv6w==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBOTTdiTmNhVWtFOHluRkww
            dm05UklEZXRwbDJHWmxkRW5TSVQrOE05QkRRCk15cWpMR0oyb3JBUUppejUvY0ZZ
            eXJ1dFlmMTFzSDd5aTU0aXEvWE93NW8KLS0tIFNHR0RzVW5DSCtMTVdBd1dOQU1G
            TW1wKzI5MWRQVWt3QTZFakZZYTRsaEkKV0xOr1LMMl/5aabzIkEuzjDCF29FqP8d
            6sgrkDz/ezgUh2ZMlRZgk2opztsWFkSs0MXWPQuexjqa8uyzj6a8Ow==
            -----END AGE ENCRYPTED FILE-----
          recipient: age16ey5h2zeud7msmahgdvs5rgnyadk8zwfuxtmvf4ayvsmwtzs8uzswrc370
    lastmodified: "2026-12-31T22:34:56Z"
    mac: ENC[AES256_GCM,data:2j2X0d71OWoddhW0huToTwtKc80YdQmA+BBVDJRYz+8GMax4szqBqbS7+gQXnfg5DBnkPe/yhNMAtsY5iAIKyQRr1t15V38cQe2Xk+1S9fZ3cPyGvJChZ3jMcgVdCVROFCYnEtwb6q1FJ/pydTED9HATZ98Kgngnh6BRtcJ+G1w=,iv:xgcxUnu0bNfh+LuN7iAB4Am7OcHkh+BPuJUbf3hKW+k=,tag:qisDmqReKhBPVfZfJVku8w==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
---
apiVersion: ENC[AES256_GCM,data:A+s=,iv:HGL09cEITrGKWQJKizJt/rrYydSeVT6pKWdmTIeFWls=,tag:BGulm+vW792kG9OHtYMcLQ==,type:str]
kind: ENC[AES256_GCM,data:41Osm4AOAkHB,iv:KOifqSapWa6Tipph9sA0fmNf84/vi2Pg0cEvbOmKZQA=,tag:B4s4u8rxw4A+4IOkbS3lGw==,type:str]
metadata:
    name: ENC[AES256_GCM,data:TMlufeX9bNw=,iv:YmgmXES/NqNTsCqA5vY3Klow4pJxLOvP1YE/rRFMDwE=,tag:clER+Q5CAbF7sZraSKNdPQ==,type:str]
data:
    dsn: ENC[AES256_GCM,data:BKCzJ0yd7bjJnaTQCWC+dQ==,iv:2/w7stZfPM2Hd+6UaVZ1m63OwV8UqaH2wy/YmAnMb74=,tag:qOwEX/DiNjKtlekPl/sRlA==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBOTTdiTmNhVWtFOHluRkww
            dm05UklEZXRwbDJHWmxkRW5TSVQrOE05QkRRCk15cWpMR0oyb3JBUUppejUvY0ZZ
            eXJ1dFlmMTFzSDd5aTU0aXEvWE93NW8KLS0tIFNHR0RzVW5DSCtMTVdBd1dOQU1G
            TW1wKzI5MWRQVWt3QTZFakZZYTRsaEkKV0xOr1LMMl/5aabzIkEuzjDCF29FqP8d
            6sgrkDz/ezgUh2ZMlRZgk2opztsWFkSs0MXWPQuexjqa8uyzj6a8Ow==
            -----END AGE ENCRYPTED FILE-----
          recipient: age16ey5h2zeud7msmahgdvs5rgnyadk8zwfuxtmvf4ayvsmwtzs8uzswrc370
    lastmodified: "2026-12-31T22:34:56Z"
    mac: ENC[AES256_GCM,data:2j2X0d71OWoddhW0huToTwtKc80YdQmA+BBVDJRYz+8GMax4szqBqbS7+gQXnfg5DBnkPe/yhNMAtsY5iAIKyQRr1t15V38cQe2Xk+1S9fZ3cPyGvJChZ3jMcgVdCVROFCYnEtwb6q1FJ/pydTED9HATZ98Kgngnh6BRtcJ+G1w=,iv:xgcxUnu0bNfh+LuN7iAB4Am7OcHkh+BPuJUbf3hKW+k=,tag:qisDmqReKhBPVfZfJVku8w==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1

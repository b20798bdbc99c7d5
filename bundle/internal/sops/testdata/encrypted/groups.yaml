a: ENC[AES256_GCM,data:G6+XwA==,iv:6Ru4u/zgznCesIdaULzVMyD3pRiU5bLNJR4AUpbUEEc=,tag:00V3jScC+IyHM1XcwLj5Ag==,type:str]
#ENC[AES256_GCM,data:7KZfRmPdh4MJ,iv:YYKgTtacGl3EDxRPDCHHDHl+H5iRLxT4+QnA24Ww6TE=,tag:EcQez3Ax93EcOwr14P3Ddw==,type:comment]
b: ENC[AES256_GCM,data:Uy7xWzhS2MKfK/wwlVt2L94=,iv:Q5ufhB2ucgrQgnAxibUayLrH311n5DKcF0iNkL6QFdA=,tag:Zgvq8REamKmILXAuqnMcUA==,type:str]
c_secret: ENC[AES256_GCM,data:Ii7SX1ROHKBG,iv:+ySCatfKGdDA3XTEquc+gdcM7+/181HCf2WHa17dUgg=,tag:xthfi+71JzLuwoqcty+rSw==,type:str]
sops:
    key_groups:
        - age:
            - enc: |
                -----BEGIN AGE ENCRYPTED FILE-----
                YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSA1bDFMN2dNU0EyMzR6clBj
                ZGJYZWZMY1hLUVBsRGVjOVpVbTIxZlJmVFdrCjZMUjcySWJJbnJKRytEQVRvV1lK
                ekUrMVVOVjZVYmd2dXNsVjVpQzExcUkKLS0tIFk0SG9FVHNpMXNiWUVWbVJiUy8z
                cjdDWUZrc256UGFoVW16d2VNVmdkcFEKuAkCWB1yoUKukXQPs09UTy77ug43Vpf5
                WSI3Xpj8ot4Sc8sIhDE3rvTWh3tFT0S4PkXizhydhY6SJeRoUpCYLHA=
                -----END AGE ENCRYPTED FILE-----
              recipient: age16ey5h2zeud7msmahgdvs5rgnyadk8zwfuxtmvf4ayvsmwtzs8uzswrc370
          hc_vault: []
        - age:
            - enc: |
                -----BEGIN AGE ENCRYPTED FILE-----
                YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSA0Qk1UbnBqcXpuR0xzYUFB
                c29mR2htQ05kR1kxTHRsd0VKUjUwM2xnQW1nCnFoUUFERHoyMXcyRm9jdW0rU3px
                R3VqMGtoWVpHMkwycEtGbEpnTjEwZTgKLS0tIHZXbDlySHUvRW5GWDcvRHowaXc3
                RnUrdzZUYzF3UjcrU3Q5eUdYSmVJV2cKbtUv3iXam3a5CCPAfYKUbhI7K1FejLRp
                TKCcBH9sBS2VYHZPjpOgJcLMelIyZZDdokYS9rTO26DSHeZHrw/GPXU=
                -----END AGE ENCRYPTED FILE-----
              recipient: age1glhhqjn9emaqcscwewepdzjh032ksp89v80k5yk7vmq7hwje4ytqk26uz6
          hc_vault: []
        - age:
            - enc: |
                -----BEGIN AGE ENCRYPTED FILE-----
                YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBCSVlKYTl1SzcyQXhLbTg3
                cE5STi9TV1JBMWN4K29WekkxUFpydWFJUmc0CmhhblBYRGVicHY4eXhCb2xLcGtk
                T2NZL2pIenl2S0FEV3h6SUxvdDltdTgKLS0tIE9LZ08vNHgzS0FPcW1FQmtkL21X
                b0dUSDFaazF0a3JTMkJpV2hwK0xqTk0KM9gfY1JN+niUEEaDj5pXEvgao+XzyoOa
                r2+XQ+1alLRtjShfB5lgo4kVVLERGmE50ppPkblkPBf97sjnKu9Ibs8=
                -----END AGE ENCRYPTED FILE-----
              recipient: age10el6xrgxj7nzr6tz8efegdgrq55jrf9qc78dh0uf7gk9y29z0dxs3xeh9f
          hc_vault: []
    lastmodified: "2026-12-31T22:34:57Z"
    mac: ENC[AES256_GCM,data:6C+ITEvZun23qW5l28zWh7XK10DOCP7JozHeMOKZOODOz6xL0V8VL7m3hmGDa+XlQ/uyJuKd13EW9VbMrN1YSynd3EYue2j5977mwhz1LkV5DzwxPf6LnNnMP7qAxK0DzLFI8JkHNw+H8xM+wkMaVMqoLNNXafP/t5J87U3bq9E=,iv:h7fAfGIvKuoOMVEhrJuYU5mtHa0hDAuPzqfoDHgb0uY=,tag:bMfQ5tTVmtVEKM6j017X6g==,type:str]
    shamir_threshold: 2
    unencrypted_suffix: _unencrypted
    version: 3.13.1

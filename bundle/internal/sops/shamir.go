package sops

import "fmt"

var errShares = fmt.Errorf("sops: the shares of the key groups do not belong together: %w", ErrMAC)

// combine recovers a data key from its Shamir shares. Each byte of the key is the value at zero of a
// polynomial over GF(256). A share holds the values of them all at one point, and then that point.
func combine(shares [][]byte) (dataKey, error) {
	const size = 32
	for _, share := range shares {
		if len(share) != size+1 {
			return nil, errShares
		}
	}
	key := make(dataKey, size)
	for i, share := range shares {
		weight := byte(1) // Lagrange's basis polynomial, at zero.
		for j, other := range shares {
			if i == j {
				continue
			}
			if share[size] == other[size] {
				return nil, errShares
			}
			weight = multiply(weight, multiply(other[size], inverse(share[size]^other[size])))
		}
		for n := range key {
			key[n] ^= multiply(share[n], weight)
		}
	}
	return key, nil
}

// multiply works in the field of AES, and takes the same time for all values.
func multiply(a, b byte) (product byte) {
	for range 8 {
		product ^= a & -(b & 1)
		a = a<<1 ^ 0x1b&-(a>>7)
		b >>= 1
	}
	return product
}

// inverse raises a to the power of 254.
func inverse(a byte) byte {
	result := byte(1)
	for range 7 {
		a = multiply(a, a)
		result = multiply(result, a)
	}
	return result
}

password: tr0ub4dor-values
odd: a${ .Nope }b
label: global.fleet.clusterLabels.env
pin: 4815162342

lock-pools: {brief: {timeout: 50ms}}

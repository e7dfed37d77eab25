description: opencode's free models, whose terms may allow training on what they see.
models:
  fast: [opencode/nemotron-*-lightning-free, opencode/mimo-*-flash-free, opencode/big-pickle]
  standard: [opencode/big-pickle, opencode/mimo-*-flash-free]
  deep: [opencode/nemotron-*-ultra-free, opencode/big-pickle]

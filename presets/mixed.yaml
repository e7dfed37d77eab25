description: DeepSeek to think and fix; free models to explore, look up and design.
models:
  fast: [opencode/nemotron-*-lightning-free, opencode/mimo-*-flash-free, deepseek/deepseek-*flash]
  standard: [deepseek/deepseek-*flash]
  deep: [deepseek/deepseek-*pro]
agents:
  designer:
    models: [opencode/mimo-*-flash-free, opencode/big-pickle]

description: DeepSeek Pro to think, Flash for the rest.
models:
  fast: [deepseek/deepseek-*flash]
  standard: [deepseek/deepseek-*flash]
  deep: [deepseek/deepseek-*pro]

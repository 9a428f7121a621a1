/** The least of each model API that its CLI accepts. Every reply is a stream of server-sent events. */
export interface WireFormat {
  readonly path: RegExp;
  /** The conversation so far: what the user said and what tools returned, oldest first. */
  history(body: any): Entry[];
  /** Whether the request is the conversation itself. Those for a title offer no tools. */
  isTurn(body: any): boolean;
  /** The events that may come before any output. */
  opening(): object[];
  text(text: string): object[];
  /** Text that more would follow. */
  partial(text: string): object[];
  /** A call of any tool. Only Codex groups its tools in namespaces. */
  call(name: string, input: object, namespace?: string): object[];
  shell(command: string, escalate: boolean): object[];
  usageLimit(resetAt: Date): { error: object; headers?: Record<string, string> };
}

export type Entry = { user: string } | { tool: string };

/** What every finished reply claims to have used. */
export const TOKENS = { input_tokens: 100, output_tokens: 10 };
const TOTAL_TOKENS = TOKENS.input_tokens + TOKENS.output_tokens;

let serial = 0;
const newId = (prefix: string) => `${prefix}_${++serial}`;
const epochSeconds = (date: Date) => Math.round(date.getTime() / 1000);
const offers = (name: string) => (body: any) => JSON.stringify(body.tools ?? []).includes(name);
const blocks = (content: any): any[] =>
  typeof content === 'string' ? [{ text: content }] : (content ?? []);
const textOf = (content: any) =>
  blocks(content)
    .map((block) => block.text ?? '')
    .join('');

/** The CLIs send context of their own as user text, wrapped in tags. */
const CONTEXT = /^\s*<(system-reminder|environment_context|session_context|turn_aborted)\b/;
/** Claude Code wraps a hook's request in the same way, and that one is to be answered. */
const isContext = (text: string) => CONTEXT.test(text) && !text.includes('Stop hook feedback:');
/** Qwen Code puts its reminder in the same block as the first prompt of a resumed conversation. */
const REMINDER_BEFORE =
  /^\s*(<system-reminder>((?!<\/system-reminder>).)*<\/system-reminder>\s*)+(?=[^\s<])/s;
const said = (content: any): Entry[] =>
  blocks(content)
    .map((block) => block.text?.replace(REMINDER_BEFORE, ''))
    .filter((text) => text && !isContext(text))
    .map((user) => ({ user }));

/** Requests for a suggested prompt, or for Qwen Code's memories, offer tools too. */
const isAside = (body: any) =>
  /\[SUGGESTION MODE|managed memory extraction subagent/.test(JSON.stringify(body.messages));

const responseOf = (item: object) => [
  { type: 'response.output_item.done', output_index: 0, item },
  {
    type: 'response.completed',
    response: { id: newId('resp'), usage: { ...TOKENS, total_tokens: TOTAL_TOKENS } },
  },
];

const responses: WireFormat = {
  path: /\/responses$/,
  history: (body) =>
    body.input.flatMap((item: any) => {
      if (item.type === 'function_call_output') return [{ tool: textOf(item.output) }];
      return item.role === 'user' ? said(item.content) : [];
    }),
  isTurn: offers('exec_command'),
  opening: () => [{ type: 'response.created', response: { id: newId('resp') } }],
  text: (text) =>
    responseOf({
      type: 'message',
      id: newId('msg'),
      role: 'assistant',
      content: [{ type: 'output_text', text }],
    }),
  partial: (delta) => [
    {
      type: 'response.output_item.added',
      item: { type: 'message', id: newId('msg'), role: 'assistant', content: [] },
    },
    { type: 'response.output_text.delta', delta },
  ],
  call: (name, input, namespace) =>
    responseOf({
      type: 'function_call',
      call_id: newId('call'),
      name,
      namespace,
      arguments: JSON.stringify(input),
    }),
  shell: (cmd, escalate) =>
    responses.call('exec_command', {
      cmd,
      ...(escalate && { sandbox_permissions: 'require_escalated', justification: 'May I?' }),
    }),
  usageLimit: (resetAt) => ({
    error: { type: 'usage_limit_reached', plan_type: 'plus', resets_at: epochSeconds(resetAt) },
  }),
};

const messageOf = (block: object, delta: object, stopReason: string) => [
  { type: 'content_block_start', index: 0, content_block: block },
  { type: 'content_block_delta', index: 0, delta },
  { type: 'content_block_stop', index: 0 },
  { type: 'message_delta', delta: { stop_reason: stopReason }, usage: TOKENS },
  { type: 'message_stop' },
];

const messages: WireFormat = {
  path: /\/messages$/,
  history: (body) =>
    body.messages
      .filter((message: any) => message.role === 'user')
      .flatMap((message: any) => blocks(message.content))
      .flatMap((block: any) =>
        block.type === 'tool_result' ? [{ tool: textOf(block.content) }] : said([block]),
      ),
  isTurn: (body) => offers('"Bash"')(body) && !isAside(body),
  opening: () => [
    {
      type: 'message_start',
      message: {
        id: newId('msg'),
        type: 'message',
        role: 'assistant',
        model: 'mock-model',
        content: [],
        usage: { ...TOKENS, output_tokens: 0 },
      },
    },
  ],
  text: (text) => messageOf({ type: 'text', text: '' }, { type: 'text_delta', text }, 'end_turn'),
  partial: (text) => messages.text(text).slice(0, 2),
  call: (name, input) =>
    messageOf(
      { type: 'tool_use', id: newId('toolu'), name, input: {} },
      { type: 'input_json_delta', partial_json: JSON.stringify(input) },
      'tool_use',
    ),
  shell: (command) => messages.call('Bash', { command }),
  usageLimit: (resetAt) => ({
    error: { type: 'rate_limit_error', message: 'Rate limited' },
    headers: {
      'anthropic-ratelimit-unified-status': 'rejected',
      'anthropic-ratelimit-unified-representative-claim': 'five_hour',
      'anthropic-ratelimit-unified-reset': String(epochSeconds(resetAt)),
    },
  }),
};

const candidateOf = (part: object) => [
  {
    candidates: [{ content: { role: 'model', parts: [part] }, finishReason: 'STOP' }],
    usageMetadata: {
      promptTokenCount: TOKENS.input_tokens,
      candidatesTokenCount: TOKENS.output_tokens,
      totalTokenCount: TOTAL_TOKENS,
    },
  },
];

const generateContent: WireFormat = {
  path: /:streamGenerateContent$/,
  history: (body) =>
    body.contents
      .filter((content: any) => content.role === 'user')
      .flatMap((content: any) => content.parts)
      .flatMap((part: any) =>
        part.functionResponse
          ? [{ tool: JSON.stringify(part.functionResponse.response) }]
          : said([part]),
      ),
  isTurn: offers('read_file'),
  opening: () => [],
  text: (text) => candidateOf({ text }),
  partial: (text) => [{ candidates: [{ content: { role: 'model', parts: [{ text }] } }] }],
  call: (name, args) => candidateOf({ functionCall: { name, args } }),
  shell: (command) => generateContent.call('run_shell_command', { command }),
  usageLimit: (resetAt) => ({
    error: {
      code: 429,
      status: 'RESOURCE_EXHAUSTED',
      message: 'You exceeded your current quota.',
      details: [
        {
          '@type': 'type.googleapis.com/google.rpc.RetryInfo',
          retryDelay: `${epochSeconds(resetAt) - epochSeconds(new Date())}s`,
        },
      ],
    },
  }),
};

const completionOf = (delta: object, finishReason: string) => [
  { id: 'chat', choices: [{ index: 0, delta: { role: 'assistant', ...delta } }] },
  {
    id: 'chat',
    choices: [{ index: 0, delta: {}, finish_reason: finishReason }],
    usage: {
      prompt_tokens: TOKENS.input_tokens,
      completion_tokens: TOKENS.output_tokens,
      total_tokens: TOTAL_TOKENS,
    },
  },
];

const chatCompletions: WireFormat = {
  path: /\/chat\/completions$/,
  history: (body) =>
    body.messages.flatMap((message: any) => {
      if (message.role === 'tool') return [{ tool: textOf(message.content) }];
      return message.role === 'user' ? said(message.content) : [];
    }),
  isTurn: (body) => offers('read_file')(body) && !isAside(body),
  opening: () => [],
  text: (content) => completionOf({ content }, 'stop'),
  partial: (text) => chatCompletions.text(text).slice(0, 1),
  call: (name, input) =>
    completionOf(
      {
        tool_calls: [
          {
            index: 0,
            id: newId('call'),
            type: 'function',
            function: { name, arguments: JSON.stringify(input) },
          },
        ],
      },
      'tool_calls',
    ),
  shell: (command) => chatCompletions.call('run_shell_command', { command }),
  usageLimit: (resetAt) => ({
    error: {
      code: 'insufficient_quota',
      message: `Your quota has been exhausted. The quota will reset at ${resetAt.toISOString().slice(5, 19).replace('T', ' ')} UTC.`,
    },
  }),
};

/** OpenCode speaks the same API, and has other tools. */
const openCodeCompletions: WireFormat = {
  ...chatCompletions,
  path: /\/opencode\/v1\/chat\/completions$/,
  isTurn: offers('"bash"'),
  shell: (command) => chatCompletions.call('bash', { command, description: 'A command' }),
};

export const WIRE_FORMATS = [
  responses,
  messages,
  generateContent,
  openCodeCompletions,
  chatCompletions,
];

import { openPane, type PaneOptions } from './agent-pane.ts';
import { type AgentOptions, type Kind, prepareAgent } from './agents.ts';
import { type Script, startMockModel } from './mock-model.ts';

interface Context {
  onTestFinished(cleanup: () => Promise<void>): void;
}

/** A mock model and an agent set up for it, both removed when the test ends. */
export async function setUp(test: Context, kind: Kind, script: Script, options?: AgentOptions) {
  const model = await startMockModel(script);
  test.onTestFinished(model.close);
  const agent = prepareAgent(kind, model.url, options);
  test.onTestFinished(agent.remove);
  return { model, agent };
}

/** The same, with the agent started in a tmux pane. */
export async function launch(
  test: Context,
  kind: Kind,
  script: Script,
  options: AgentOptions & PaneOptions = {},
) {
  const { model, agent } = await setUp(test, kind, script, options);
  const pane = await openPane(agent, options);
  test.onTestFinished(pane.close);
  return { model, agent, pane };
}

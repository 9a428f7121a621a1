export type HookSettingsErrorCode = 'settings_invalid' | 'settings_inaccessible' | 'hook_invalid';

/** Hooks were not installed or removed, and the agent's settings are as they were. */
export class HookSettingsError extends Error {
  override readonly name = 'HookSettingsError';
  readonly code: HookSettingsErrorCode;

  constructor(code: HookSettingsErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

import { z } from 'zod';

/** All but `online` is left out of the registry's will. */
export const registryStatusSchema = z.object({
  online: z.boolean(),
  /** Every message that was stored longer ago than this has been applied. */
  behind_ms: z.number().optional(),
  observed_at: z.string().optional(),
  /** A status that is still there after this is that of a registry that hangs. */
  expires_at: z.string().optional(),
});
export type RegistryStatus = z.infer<typeof registryStatusSchema>;

// Deprecated: replaced by retry.ts. Nothing imports this.
export const shouldRetry = () => true;

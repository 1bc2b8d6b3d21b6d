import { charge, db, logger } from "./services";

export async function processPayment(id: string, n: number) {
  try {
    await charge(id);
  } catch {
    if (n < 5) await scheduleRetry(id);
  }
}

async function scheduleRetry(id: string) {
  try {
    await db.setStatus(id, "PENDING_RETRY");
  } catch {
    logger.warn("something went wrong");
  }
}

import { processPayment } from "./retry";

jest.mock("./services"); // charge, db and logger

test("processes a payment", async () => {
  await expect(processPayment("p1", 0)).resolves.toBeUndefined();
});

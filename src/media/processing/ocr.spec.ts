import { joinHan } from './ocr.js';

test('spaces go between Han and kana, and stay in Korean and English', () => {
  expect(joinHan('退 款 政 策 ， ポ リ シ ー\n환불 정책 no fee 退')).toBe('退款政策，ポリシー\n환불 정책 no fee 退');
});

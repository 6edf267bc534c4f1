-- The buffers that Baton makes for itself, and the user's windows beside the chat.
local api = vim.api
local M = {}

local links = { Accent = "Special", Key = "Identifier", Muted = "Comment", Title = "Title", Warning = "DiagnosticWarn" }
links.Error, links.Info, links.Ok = "DiagnosticError", "DiagnosticInfo", "DiagnosticOk"
vim.iter(links):each(function(name, link) api.nvim_set_hl(0, "Baton" .. name, { link = link, default = true }) end)

---A buffer for text that came from a model or a tool, and so must not set options.
function M.scratch(name)
  if vim.fn.bufexists(name) == 1 then api.nvim_buf_delete(vim.fn.bufadd(name), { force = true }) end -- :bdelete left it
  local buf = api.nvim_create_buf(false, true)
  vim.bo[buf].modeline = false
  api.nvim_buf_set_name(buf, name)
  return buf
end

function M.map(buf, mode, key, description, action)
  vim.keymap.set(mode, key, action, { buffer = buf, nowait = true, desc = "Baton: " .. description })
end

---Closing either window closes the other, unless that is the last one.
function M.pair(first, second)
  for win, other in pairs({ [first] = second, [second] = first }) do
    local function close() pcall(api.nvim_win_close, other, true) end
    api.nvim_create_autocmd("WinClosed", { pattern = tostring(win), once = true, callback = vim.schedule_wrap(close) })
  end
end

---@return integer? win The window of this tab page that shows `buf`.
function M.showing(buf) return vim.fn.bufwinid(buf) ~= -1 and vim.fn.bufwinid(buf) or nil end

---@param except? integer|false
---@return integer? win The most recently used window that is for files.
function M.editing(except)
  local recent =
    { api.nvim_get_current_win(), vim.fn.win_getid(vim.fn.winnr("#")), unpack(api.nvim_tabpage_list_wins(0)) }
  return vim.iter(recent):find(function(win)
    local ordinary = win ~= 0 and win ~= except and vim.fn.win_gettype(win) == ""
    return ordinary and not (vim.wo[win].winfixbuf or vim.wo[win].diff) and vim.bo[vim.fn.winbufnr(win)].buftype == ""
  end)
end

---Shows a buffer beside the chat. Someone who is typing keeps their window and their cursor.
function M.show(buf, focus)
  local typing = api.nvim_get_mode().mode ~= "n"
  local side = require("baton.config").get().side == "left" and "right" or "left"
  local win = M.showing(buf) or M.editing(typing and api.nvim_get_current_win())
  win = win or api.nvim_open_win(buf, false, { split = side, win = -1 })
  vim.fn.win_execute(win, "hide buffer " .. buf)
  if focus and not typing then api.nvim_set_current_win(win) end
end

return M

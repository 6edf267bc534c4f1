-- Recall: searching the project's sessions, and asking which of them changed a file.
local ask = require("baton.ask")
local chat = require("baton.chat")
local server = require("baton.server")
local session = require("baton.session")
local styled = require("baton.styled")
local windows = require("baton.windows")

local M = {}

---@param params table
---@param prompt string
---@param none string
local function pick(params, prompt, none)
	local found = server.call("baton/session/recall", params)
	local remarks = table.concat(found.notices, ". ")
	local hit = ask.select(found.hits, {
		prompt = styled.dotted(prompt, remarks),
		none = styled.dotted(none, remarks),
		describe = function(each)
			-- Each row is kept to one screen line, which the built-in list would wrap.
			local room = math.max(vim.o.columns - 6, 60)
			local detail = styled.fit(each.detail, math.floor(room * (params.path and 0.55 or 0.4)))
			return styled.dotted(styled.fit(each.snippet, room - vim.fn.strdisplaywidth(detail) - 3), detail)
		end,
	})
	server.call("baton/session/openHit", { id = hit.id, text = hit.text, query = params.query })
end

---@param given? string If it is empty, the user is asked.
---@param in_thread? boolean Search only the open session's thread.
function M.search(given, in_thread)
	local query = ask.text(given, { prompt = "Recall: " })
	pick({ query = query, session = in_thread and session.ensure() or nil }, "Open which passage?", "Nothing matches")
end

---@param name string If it is empty, the file that is being edited.
function M.file(name)
	local buf = windows.edited_buffer()
	name = name ~= "" and vim.fs.normalize(name) or vim.bo[buf].buftype == "" and vim.api.nvim_buf_get_name(buf) or ""
	if name == "" then
		chat.fail("Open a file, or name one.")
	end
	local shown = vim.fn.fnamemodify(name, ":~:.")
	pick({ path = vim.fs.abspath(name) }, "Requests that changed " .. shown, "No session has changed " .. shown)
end

return M
